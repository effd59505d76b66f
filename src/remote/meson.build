client_sources += files(
  'follow.c',
  'interrupt.c',
  'session.c',
  'terminal.c',
  'workspace.c',
)
