client_sources += files(
  'cp.c',
  'login.c',
  'shell.c',
  'tunnel.c',
)
