client_sources += files(
  'follow.c',
  'interrupt.c',
  'landing.c',
  'plan.c',
  'pull.c',
  'recall.c',
  'run.c',
  'sync_plan.c',
  'terminal.c',
  'words.c',
  'workspace.c',
)
