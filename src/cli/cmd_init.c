#include "cli/command.h"
#include "init/init.h"

static const Option init_options[] = {
    { "detect", OPTION_BOOL, offsetof(InitOptions, detect),
      "Find the projects, and add their installs and a job that tests them" },
    { "provider", OPTION_STRING, offsetof(InitOptions, provider),
      "Name this provider in the config, in place of each person's own", .value = "PROVIDER" },
    { "config", OPTION_STRING, offsetof(InitOptions, config), "Where the config goes",
      .value = "FILE", .fallback = ".crabbox.yaml" },
    { "workflow", OPTION_STRING, offsetof(InitOptions, workflow), "Where the workflow goes",
      .value = "FILE", .fallback = ".github/workflows/crabbox.yml" },
    { "skill", OPTION_LIST, offsetof(InitOptions, skills),
      "Where a skill file goes, in place of " INIT_SKILL, .value = "FILE" },
    { "force", OPTION_BOOL, offsetof(InitOptions, force), "Overwrite files that exist" },
    { "dry-run", OPTION_BOOL, offsetof(InitOptions, dry_run),
      "Name the files and show the config, and write nothing" },
    { 0 },
};

static int
init_command(Invocation *call, GError **error)
{
    return !init_checkout(call->root, call->args, error);
}

const Command command_init = {
    .name = "init",
    .summary = "Write this repository's config, workflow and agent skill",
    .description = "Paths start at the repository's root. If one of the files exists, nothing is "
                   "written without --force. What init writes needs no `crabbox trust`.",
    .example = "crabbox init --detect && crabbox job run detected\n"
               "crabbox init --skill .claude/skills/crabbox/SKILL.md",
    .needs = NEEDS_WORKTREE,
    .options = { { init_options } },
    .args_size = sizeof(InitOptions),
    .run = init_command,
};
