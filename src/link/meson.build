client_sources += files(
  'address.c',
  'askpass.c',
  'bootstrap.c',
  'changes.c',
  'client.c',
  'content.c',
  'dial.c',
  'endpoint.c',
  'server.c',
  'services.c',
  'sync.c',
  'worktree.c',
)
