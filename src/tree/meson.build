shared_sources += files(
  'chunks.c',
  'cursor.c',
  'hash.c',
  'journal.c',
  'offer.c',
  'parallel.c',
  'path.c',
  'rules.c',
  'scan.c',
  'stamp.c',
  'tracker.c',
  'tree.c',
  'watcher.c',
)
client_sources += files(
  'limits.c',
  'manifest.c',
  'repository.c',
)
