client_sources += files(
  'catalog.c',
  'checkup.c',
  'local.c',
  'names.c',
  'openssh.c',
  'provider.c',
  'ssh.c',
)
