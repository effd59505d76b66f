client_sources += files(
  'cmd_config.c',
  'cmd_help.c',
  'cmd_trust.c',
  'dispatch.c',
  'flags.c',
  'help.c',
  'options.c',
  'refused.c',
  'table.c',
)
