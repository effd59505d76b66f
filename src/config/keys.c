/* Every key. After changing a row, refresh the reference:
 *   build/crabbox __manual reference > docs/config-reference.md */
#include "config/checks.h"

/* clang-format off */

static const Key setup_fields[] = {
    { "run", .traits = KEY_REQUIRED, .help = "Shell source, run at the workspace's root" },
    { "inputs", .type = KEY_LIST, .help = "Globs of the files whose content the step depends on" },
    { 0 },
};

static const Key volume_fields[] = {
    { "key", .traits = KEY_REQUIRED, .help = "Boxes that give the same key share the volume" },
    { "path", .traits = KEY_REQUIRED, .help = "Where it is mounted" },
    { "name", .help = "What listings call it" },
    { "sizeGB", .type = KEY_INT, .help = "Its size" },
    { "required", .type = KEY_BOOL, .help = "Refuse a provider that has no volumes" },
    { 0 },
};

const Key config_keys[] = {
    { "provider", .variables = "CRABBOX_PROVIDER", .flag = "provider", .group = FLAGS_PROVIDER,
      .trust = TRUST_IF_LOCAL, .traits = KEY_CREATION,
      .help = "What makes the boxes; local if none is named" },
    { "profile", .fallback = "default", .variables = "CRABBOX_PROFILE",
      .flag = "profile", .group = FLAGS_PROVIDER,
      .help = "The entry of profiles to use" },
    { "target", "targetOS", .fallback = "linux", .choices = "linux",
      .variables = "CRABBOX_TARGET CRABBOX_TARGET_OS", .flag = "target", .group = FLAGS_ROUTE,
      .help = "The box's system" },
    { "workRoot", .variables = "CRABBOX_WORK_ROOT", .traits = KEY_CREATION, .provider = "ssh",
      .help = "Where workspaces go on the box; else /work/crabbox if writable, else ~/crabbox" },
    { "architecture", .fallback = "amd64", .choices = "amd64 arm64", .variables = "CRABBOX_ARCH",
      .flag = "arch", .group = FLAGS_CREATE, .traits = KEY_INERT,
      .help = "A cloud machine's processor" },
    { "os", .fallback = "ubuntu:26.04", .variables = "CRABBOX_OS",
      .flag = "os", .group = FLAGS_CREATE, .traits = KEY_INERT,
      .help = "A cloud machine's image" },
    { "class", .fallback = "beast", .variables = "CRABBOX_DEFAULT_CLASS",
      .flag = "class", .group = FLAGS_CREATE, .traits = KEY_INERT,
      .help = "A cloud machine's size" },
    { "serverType", .variables = "CRABBOX_SERVER_TYPE", .in_job = "type",
      .flag = "type", .group = FLAGS_CREATE, .traits = KEY_INERT,
      .help = "A cloud machine's type" },
    { "network", .fallback = "auto", .choices = "auto tailscale public",
      .variables = "CRABBOX_NETWORK", .flag = "network", .group = FLAGS_ROUTE, .traits = KEY_INERT,
      .help = "Which of a cloud machine's addresses to use" },
    { "desktop", .type = KEY_BOOL, .fallback = "false", .variables = "CRABBOX_DESKTOP",
      .traits = KEY_INERT, .help = "Give the box a desktop" },
    { "desktopEnv", .fallback = "xfce", .choices = "xfce wayland gnome",
      .variables = "CRABBOX_DESKTOP_ENV", .traits = KEY_INERT, .help = "Which desktop" },
    { "browser", .type = KEY_BOOL, .fallback = "false", .variables = "CRABBOX_BROWSER",
      .traits = KEY_INERT, .help = "Give the box a browser" },
    { "setup", .type = KEY_RECORDS, .fields = setup_fields, .trust = TRUST_ON_LOCAL,
      .traits = KEY_EMPTY_CLEARS,
      .help = "Steps that run on the box before a command, unless they passed there for the same "
              "inputs" },

    { "lease.ttl", "ttl", KEY_DURATION, "90m", .variables = "CRABBOX_TTL",
      .flag = "ttl", .group = FLAGS_CREATE, .traits = KEY_CREATION,
      .help = "How long a box may live; the default does not apply to a warm box" },
    { "lease.idleTimeout", "idleTimeout", KEY_DURATION, "30m", .variables = "CRABBOX_IDLE_TIMEOUT",
      .flag = "idle-timeout", .group = FLAGS_CREATE, .traits = KEY_CREATION,
      .help = "How long a box may sit unused; the default does not apply to a warm box" },

    { "sync.exclude", "sync.excludes", KEY_LIST, .traits = KEY_ACCUMULATES,
      .help = "Patterns of paths to leave out, tracked or not" },
    { "sync.include", "sync.includes", KEY_LIST, .traits = KEY_ACCUMULATES,
      .help = "If given, only these paths are synced" },
    { "sync.extra", .type = KEY_LIST, .trust = TRUST_ALWAYS, .traits = KEY_ACCUMULATES,
      .help = "Paths that git ignores and that are sent all the same" },
    { "sync.delete", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_SYNC_DELETE",
      .help = "Remove from the box what was synced before and is gone now" },
    { "sync.checksum", .type = KEY_BOOL, .fallback = "false", .variables = "CRABBOX_SYNC_CHECKSUM",
      .flag = "checksum", .group = FLAGS_SYNC, .in_job = "checksum",
      .help = "Read every file again, whatever its size and times say" },
    { "sync.gitSeed", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_SYNC_GIT_SEED",
      .help = "Make git work on the box" },
    { "sync.gitHistory", .fallback = "base", .choices = "base full",
      .variables = "CRABBOX_SYNC_GIT_HISTORY",
      .help = "Send history back to the base ref and the nearest tag, or all of it" },
    { "sync.baseRef", .variables = "CRABBOX_SYNC_BASE_REF",
      .help = "The branch that work is compared with; else origin/HEAD's, else the current one" },
    { "sync.timeout", .type = KEY_DURATION, .fallback = "15m", .variables = "CRABBOX_SYNC_TIMEOUT",
      .help = "How long a sync may wait for a command that is using the workspace" },
    { "sync.warnFiles", .type = KEY_INT, .fallback = "50000",
      .variables = "CRABBOX_SYNC_WARN_FILES", .help = "Warn when a sync sends this many files" },
    { "sync.warnBytes", .type = KEY_INT, .fallback = "5368709120",
      .variables = "CRABBOX_SYNC_WARN_BYTES", .help = "Warn when a sync sends this many bytes" },
    { "sync.failFiles", .type = KEY_INT, .fallback = "150000",
      .variables = "CRABBOX_SYNC_FAIL_FILES", .help = "Refuse a sync of this many files" },
    { "sync.failBytes", .type = KEY_INT, .fallback = "21474836480",
      .variables = "CRABBOX_SYNC_FAIL_BYTES", .help = "Refuse a sync of this many bytes" },
    { "sync.allowLarge", .type = KEY_BOOL, .fallback = "false",
      .variables = "CRABBOX_SYNC_ALLOW_LARGE", .flag = "force-sync-large", .group = FLAGS_SYNC,
      .in_job = "forceSyncLarge", .help = "Sync past sync.failFiles and sync.failBytes" },
    { "sync.fingerprint", .type = KEY_BOOL, .fallback = "true",
      .variables = "CRABBOX_SYNC_FINGERPRINT", .traits = KEY_INERT,
      .help = "Skip a sync that would change nothing, as every sync here does" },

    { "env.allow", .type = KEY_LIST, .fallback = "CI,NODE_OPTIONS",
      .variables = "CRABBOX_ENV_ALLOW", .flag = "allow-env", .group = FLAGS_ENV,
      .trust = TRUST_CREDENTIAL, .traits = KEY_FLAG_ADDS,
      .help = "Variables to forward: exact names, or a prefix and *" },

    { "run.cwd", .fallback = "caller", .choices = "caller root", .variables = "CRABBOX_RUN_CWD",
      .help = "Start commands in the directory that matches the caller's, or at the root" },
    { "run.preflightTools", .type = KEY_LIST, .variables = "CRABBOX_PREFLIGHT_TOOLS",
      .flag = "preflight-tools", .group = FLAGS_PREFLIGHT,
      .help = "The tools that --preflight looks for; default and none are keywords" },

    { "results.junit", .type = KEY_LIST, .variables = "CRABBOX_RESULTS_JUNIT",
      .flag = "junit", .group = FLAGS_RESULTS, .in_job = "junit",
      .help = "JUnit reports to read after the command" },
    { "results.auto", .type = KEY_BOOL, .fallback = "false", .variables = "CRABBOX_RESULTS_AUTO",
      .flag = "results-auto", .group = FLAGS_RESULTS,
      .help = "Look for the JUnit reports that the command wrote" },
    { "results.failOnFailures", .type = KEY_BOOL, .fallback = "false",
      .variables = "CRABBOX_RESULTS_FAIL_ON_FAILURES",
      .flag = "fail-on-test-failures", .group = FLAGS_RESULTS,
      .help = "Turn exit 0 into 1 when a report holds a failure" },

    { "static.host", .variables = "CRABBOX_STATIC_HOST", .flag = "static-host",
      .group = FLAGS_ROUTE, .trust = TRUST_ALWAYS, .traits = KEY_CREATION, .provider = "ssh",
      .help = "The host: a name, an address or an alias from ssh's config" },
    { "static.user", .variables = "CRABBOX_STATIC_USER", .flag = "static-user",
      .group = FLAGS_ROUTE, .traits = KEY_CREATION, .provider = "ssh",
      .help = "The account on the host; else ssh.user" },
    { "static.port", .variables = "CRABBOX_STATIC_PORT", .flag = "static-port",
      .group = FLAGS_ROUTE, .traits = KEY_CREATION, .provider = "ssh", .check = check_port,
      .help = "The host's port; else ssh.port" },
    { "static.workRoot", .variables = "CRABBOX_STATIC_WORK_ROOT", .flag = "static-work-root",
      .group = FLAGS_ROUTE, .traits = KEY_CREATION, .provider = "ssh",
      .help = "Where workspaces go on the host; else workRoot" },
    { "static.id", .variables = "CRABBOX_STATIC_ID", .provider = "ssh",
      .help = "The id of the host's standing lease; else static_ and the host" },
    { "static.name", .variables = "CRABBOX_STATIC_NAME", .provider = "ssh",
      .help = "The slug of the host's standing lease; else the host" },

    { "ssh.user", .variables = "CRABBOX_SSH_USER", .traits = KEY_CREATION, .provider = "ssh",
      .help = "The account; else ssh's own config decides" },
    { "ssh.port", .variables = "CRABBOX_SSH_PORT", .flag = "ssh-port", .group = FLAGS_CREATE,
      .traits = KEY_CREATION, .provider = "ssh", .check = check_port,
      .help = "The port; else ssh's own config decides" },
    { "ssh.key", .type = KEY_PATH, .variables = "CRABBOX_SSH_KEY", .trust = TRUST_ALWAYS,
      .traits = KEY_CREATION, .provider = "ssh",
      .help = "The private key; else ssh's own config and agent decide" },
    { "ssh.fallbackPorts", .type = KEY_LIST, .variables = "CRABBOX_SSH_FALLBACK_PORTS",
      .traits = KEY_CREATION | KEY_EMPTY_CLEARS, .provider = "ssh",
      .help = "Ports to try when the first does not answer" },

    { "cache.pnpm", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_CACHE_PNPM",
      .help = "Let the cache commands see and purge pnpm's store" },
    { "cache.npm", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_CACHE_NPM",
      .help = "The same for npm's cache" },
    { "cache.docker", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_CACHE_DOCKER",
      .help = "The same for Docker's data" },
    { "cache.git", .type = KEY_BOOL, .fallback = "true", .variables = "CRABBOX_CACHE_GIT",
      .help = "The same for git's cache" },
    { "cache.maxGB", .type = KEY_INT, .fallback = "80", .variables = "CRABBOX_CACHE_MAX_GB",
      .traits = KEY_INERT, .help = "A size for the caches" },
    { "cache.purgeOnRelease", .type = KEY_BOOL, .fallback = "false",
      .variables = "CRABBOX_CACHE_PURGE_ON_RELEASE", .traits = KEY_INERT,
      .help = "Empty the caches when a box is stopped" },
    { "cache.volumes", .type = KEY_RECORDS, .variables = "CRABBOX_CACHE_VOLUMES",
      .traits = KEY_EMPTY_CLEARS | KEY_INERT, .fields = volume_fields,
      .parse = parse_volumes, .check = check_volumes,
      .help = "Volumes that outlive a box; the variable takes [name=]key:path" },

    { "actions.workflow", .variables = "CRABBOX_ACTIONS_WORKFLOW",
      .flag = "workflow", .group = FLAGS_ACTIONS, .trust = TRUST_ON_LOCAL,
      .files_under = ".github/workflows",
      .help = "The GitHub workflow that prepares a workspace" },
    { "actions.job", .variables = "CRABBOX_ACTIONS_JOB", .flag = "job", .group = FLAGS_ACTIONS,
      .trust = TRUST_ON_LOCAL, .help = "Its job" },
    { "actions.repo", .variables = "CRABBOX_ACTIONS_REPO", .flag = "repo", .group = FLAGS_ACTIONS,
      .trust = TRUST_ALWAYS,
      .help = "The repository, as owner/name; else origin's" },
    { "actions.ref", .variables = "CRABBOX_ACTIONS_REF", .flag = "ref", .group = FLAGS_ACTIONS,
      .help = "The ref; else origin/HEAD's branch, else the current one, else main" },
    { "actions.fields", .type = KEY_WORDS, .flag = "field f", .group = FLAGS_ACTIONS,
      .trust = TRUST_ON_LOCAL, .traits = KEY_FLAG_ADDS, .check = check_pairs,
      .help = "Inputs for the workflow, as key=value" },
    { "actions.runnerLabels", .type = KEY_LIST, .variables = "CRABBOX_ACTIONS_RUNNER_LABELS",
      .help = "More labels for a GitHub runner" },
    { "actions.runnerVersion", .fallback = "latest", .variables = "CRABBOX_ACTIONS_RUNNER_VERSION",
      .help = "The runner's version" },
    { "actions.ephemeral", .type = KEY_BOOL, .fallback = "true",
      .variables = "CRABBOX_ACTIONS_EPHEMERAL", .help = "The runner takes one job and leaves" },

    { "shard.maxCount", .type = KEY_INT, .help = "The most boxes that shard may use" },
    { 0 },
};

const Key job_keys[] = {
    { "command", .help = "What to run; split as a shell would, unless shell is set" },
    { "shell", .type = KEY_BOOL, .fallback = "false", .help = "The command is shell source" },
    { "noSync", .type = KEY_BOOL, .fallback = "false", .help = "Run without syncing" },
    { "syncOnly", .type = KEY_BOOL, .fallback = "false", .help = "Sync, and run nothing" },
    { "label", .help = "Names the run in the history" },
    { "stop", .fallback = "auto", .choices = "auto always success failure never",
      .help = "When to stop the box; auto stops one that the job made" },
    { "artifactGlobs", .type = KEY_LIST, .help = "Files to bring home" },
    { "requiredArtifacts", .type = KEY_LIST, .help = "The same, and each must match a file" },
    { "downloads", .type = KEY_LIST, .check = check_pairs,
      .help = "Single files to bring home, as remote=local" },
    { "hydrate.actions", .type = KEY_BOOL, .fallback = "false",
      .help = "Run actions.workflow first; false skips it even when it is set" },
    { "hydrate.githubRunner", .type = KEY_BOOL, .fallback = "false",
      .help = "Run it on a GitHub runner" },
    { "hydrate.waitTimeout", .type = KEY_DURATION, .fallback = "20m",
      .help = "How long it may take" },
    { "hydrate.keepAliveMinutes", .type = KEY_INT, .fallback = "90",
      .help = "How long the runner's job stays" },
    { "market", .type = KEY_DATA, .traits = KEY_INERT, .help = "A cloud machine's pricing" },
    { "image", .type = KEY_DATA, .traits = KEY_INERT, .help = "An image for the job" },
    { 0 },
};

/* Under a profile's `env`, this name is no variable. */
static const Key profile_env_fields[] = {
    { "allow", .type = KEY_LIST, .help = "The same as envAllow" },
    { 0 },
};

const Key profile_keys[] = {
    { "env", .type = KEY_STRINGS, .fields = profile_env_fields, .check = check_variables,
      .help = "Variables that every command gets" },
    { "envAllow", .type = KEY_LIST, .help = "Added to env.allow" },
    { "artifactGlobs", .type = KEY_LIST, .help = "Files to bring home after every command" },
    { "doctor.enabled", .type = KEY_BOOL, .fallback = "false",
      .help = "Check the box before a command" },
    { "doctor.tools", .type = KEY_LIST, .help = "Programs that it must have" },
    { "doctor.nodeMajor", .type = KEY_INT, .help = "The major version that Node must have" },
    { "doctor.minDiskGB", .type = KEY_INT, .help = "The free disk that it must have" },
    { "doctor.requireDocker", .type = KEY_BOOL, .fallback = "false", .help = "Docker must answer" },
    { "doctor.requireCompose", .type = KEY_BOOL, .fallback = "false",
      .help = "Docker Compose must answer" },
    { 0 },
};

const Key preset_keys[] = {
    { "command", .help = "What to run; {{name}} comes from --preset-var or --scenario" },
    { "shell", .type = KEY_BOOL, .fallback = "false", .help = "The command is shell source" },
    { "env", .type = KEY_STRINGS, .check = check_variables,
      .help = "Variables for the command; their values take placeholders too" },
    { "preflight", .type = KEY_BOOL, .fallback = "false", .help = "The same as --preflight" },
    { "artifactGlobs", .type = KEY_LIST, .help = "Files to bring home" },
    { "proofTemplate", .traits = KEY_INERT, .help = "A template for a proof of the run" },
    { 0 },
};

const char foreign_keys[] =
    "broker coordinator coordinatorToken hostId capacity tailscale windows code proofTemplates "
    "egress "
    "external localContainer tenki kubernetes "
    "agentSandbox anthropicSandboxRuntime appleContainer appleVM appleVZ asciiBox aws "
    "awsLambdaMicroVM azure azureDynamicSessions blacksmith blaxel cloudflare "
    "cloudflareDynamicWorkers cloudflareSandbox cloudRunSandbox coder codeSandbox crownest cua "
    "cubeSandbox daytona digitalocean dockerSandbox e2b exeDev fastapiCloud firecracker freestyle "
    "gcp githubCodespaces hetzner hostinger hyperv incus islo kubevirt lambda linode lume machine0 "
    "modal morph multipass mxc namespace namespaceInstance nebius nomad nvidiaBrev openComputer "
    "openSandbox orgo ovh parallels phala proxmox railway runpod scaleway sealosDevbox semaphore "
    "smolvm sprites superserve tart tencentcloud tensorlake unikraftCloud upstashBox vast "
    "vercelSandbox vultr wandb windowsSandbox xcpNg";

/* clang-format on */
