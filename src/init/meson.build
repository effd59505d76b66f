client_sources += files(
  'detect.c',
  'init.c',
  'node.c',
  'python.c',
  'survey.c',
  'targets.c',
  'texts.c',
)

templates = configuration_data()
foreach name, file : {'WORKFLOW_TEMPLATE': 'workflow.yml', 'SKILL_TEMPLATE': 'skill.md'}
  text = import('fs').read(file)
  templates.set_quoted(name, text.replace('\\', '\\\\').replace('\n', '\\n'))
endforeach
configure_file(output: 'templates.h', configuration: templates)
