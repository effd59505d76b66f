# Each directory lists its own sources in one of these.
shared_sources = [] # both ends
client_sources = [] # the laptop's end
guest_sources = []  # the box's end

directories = [
  'base', 'wire', 'tree', 'copy', 'mirror', 'link', 'guest', 'config', 'provider', 'lease',
  'remote', 'actions', 'run', 'access', 'init', 'cli',
]
foreach directory : directories
  subdir(directory)
endforeach

includes = include_directories('.')
shared_names = ['glib-2.0', 'libzstd', 'libxxhash', 'threads']
shared_deps = []
static_deps = []
shared_headers = [] # the guest links these libraries statically, and the client does not
foreach name : shared_names
  shared_deps += dependency(name, include_type: 'system')
  static_deps += dependency(name, include_type: 'system', static: true)
  shared_headers += shared_deps[-1].partial_dependency(compile_args: true, includes: true)
endforeach
client_deps = shared_deps
foreach name : ['sqlite3', 'yaml-0.1', 'jansson', 'expat']
  client_deps += dependency(name, include_type: 'system')
endforeach

shared_lib = static_library('shared', shared_sources,
  include_directories: includes, dependencies: shared_headers)
client_lib = static_library('client', client_sources,
  include_directories: includes, dependencies: client_deps)
guest_lib = static_library('guest', guest_sources,
  include_directories: includes, dependencies: shared_headers)
