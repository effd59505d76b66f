# The program writes its own man pages and completions, so a cross build has none.
if not meson.can_run_host_binaries()
  subdir_done()
endif

mandir = get_option('mandir')
datadir = get_option('datadir')

custom_target(output: 'man1', command: [crabbox, '__manual', 'commands', '@OUTPUT@'],
  install: true, install_dir: mandir)

foreach part : [
  ['crabbox.yaml.5', ['__manual', 'keys'], mandir / 'man5'],
  ['crabbox.bash', ['completion', 'bash'], datadir / 'bash-completion/completions'],
  ['_crabbox', ['completion', 'zsh'], datadir / 'zsh/site-functions'],
  ['crabbox.fish', ['completion', 'fish'], datadir / 'fish/vendor_completions.d'],
]
  custom_target(output: part[0], command: [crabbox, part[1]], capture: true,
    install: true, install_dir: part[2])
endforeach
