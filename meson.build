project('crabbox', 'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCRABBOX_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
    '-Wno-format-nonliteral', '-Wno-missing-field-initializers',
    '-ffunction-sections', '-fdata-sections',
  ),
  language: 'c',
)

subdir('src')
subdir('tests/unit')

crabbox = executable('crabbox', 'src/cli/main.c',
  include_directories: includes,
  link_with: [client_lib, shared_lib],
  dependencies: client_deps,
  install: true,
)

subdir('docs')
