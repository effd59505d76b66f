shared_sources += files(
  'channel.c',
  'codec.c',
  'compress.c',
  'connection.c',
  'fields.c',
  'splice.c',
  'transfer.c',
)
