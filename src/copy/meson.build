shared_sources += files(
  'receive.c',
  'send.c',
)
