shared_sources += files(
  'channel.c',
  'codec.c',
  'compress.c',
  'connection.c',
  'fields.c',
  'pace.c',
  'splice.c',
  'transfer.c',
)
