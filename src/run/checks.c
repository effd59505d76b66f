#include "run/checks.h"

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "run/errand.h"

typedef struct {
    const char *name;
    gboolean by_default;
    const char *probe; /* shell source whose first line is shown; NULL: NAME --version */
} Tool;

static const Tool tools[] = {
    { "git", TRUE },
    { "tar", TRUE },
    { "node", TRUE },
    { "npm", TRUE },
    { "corepack", TRUE },
    { "pnpm", TRUE },
    { "yarn", TRUE },
    { "bun", TRUE },
    { "docker", TRUE },
    { "sudo", TRUE },
    { "apt", TRUE, "apt-get --version" },
    { "bubblewrap", TRUE, "bwrap --version" },
    { "go", FALSE, "go version" },
    { "cargo" },
    { "cmake" },
    { "uv" },
    { "python" },
    { "python3" },
    { "make" },
    /* CAP_NET_RAW is bit 13 of the effective set. */
    { "raw_socket", FALSE,
      "[ $((0x$(sed -n 's/^CapEff:.*\\(....\\)$/\\1/p' /proc/self/status) & 8192)) != 0 ] && echo "
      "available" },
};

#define PREFLIGHT                                                                                  \
    "export COREPACK_ENABLE_NETWORK=0\n"                                                           \
    "show() {\n"                                                                                   \
    "  said=$(eval \"$2\" 2>/dev/null) || said=\n"                                                 \
    "  said=${said%%\"\n\"*}\n"                                                                    \
    "  printf 'remote preflight %s=%s\\n' \"$1\" \"${said:-missing}\"\n"                           \
    "}\n"                                                                                          \
    "printf 'remote preflight workspace=%s workdir=%s hydrate_supported=true\\n' "                 \
    "\"$(if [ -n \"${1-}\" ]; then echo actions-hydrated; else echo raw; fi)\" "                   \
    "\"$PWD\"\n"

#define DOCTOR                                                                                     \
    "failed=0\n"                                                                                   \
    "lacks() { printf 'profile doctor: %s\\n' \"$1\"; failed=1; }\n"                               \
    "tool() { command -v \"$1\" >/dev/null 2>&1 || lacks \"$1 is missing\"; }\n"                   \
    "node_major() {\n"                                                                             \
    "  has=$(node --version 2>/dev/null)\n"                                                        \
    "  case $has in \"v$1\".*) ;; *) lacks \"node is ${has:-missing}, not v$1\" ;; esac\n"         \
    "}\n"                                                                                          \
    "disk() {\n"                                                                                   \
    "  has=$(df -Pk . | { read -r _; read -r _ _ _ free _; echo $((${free:-0} / 1048576)); })\n"   \
    "  [ \"$has\" -ge \"$1\" ] || lacks \"the disk has $has GB free, not $1\"\n"                   \
    "}\n"                                                                                          \
    "answers() { \"$@\" >/dev/null 2>&1 || lacks \"$* fails\"; }\n"

/* Sets the bits of @chosen for one entry of the list. */
static gboolean
choose_tools(const char *name, guint *chosen, GError **error)
{
    const char *names[G_N_ELEMENTS(tools) + 1] = { 0 };
    gboolean defaults = g_ascii_strcasecmp(name, "default") == 0;
    guint named = 0;

    for (guint i = 0; i < G_N_ELEMENTS(tools); i++) {
        names[i] = tools[i].name;
        if (defaults ? tools[i].by_default : g_ascii_strcasecmp(name, names[i]) == 0)
            named |= 1U << i;
    }
    *chosen |= named;
    if (named || g_ascii_strcasecmp(name, "none") == 0)
        return TRUE;

    g_autofree char *known = g_strjoinv(", ", (char **)names);
    return fail(error, ERROR_USAGE, "--preflight knows no tool `%s`; choose from default, none, %s",
                name, known);
}

static void
add_check(Fields *request, const GString *source, const char *why)
{
    g_autoptr(Fields) check = fields_new();

    fields_add(check, "shell", source->str);
    fields_add(check, "why", why);
    fields_add_nested(request, "check", check);
}

static gboolean
add_preflight(const Config *config, Fields *request, GError **error)
{
    const char *const *given = config_list(config, "run.preflightTools");
    const char *const *defaults = ARGV("default");
    g_autoptr(GString) source = g_string_new(PREFLIGHT);
    guint chosen = 0;

    for (const char *const *name = *given ? given : defaults; *name; name++) {
        if (!choose_tools(*name, &chosen, error))
            return FALSE;
    }
    for (guint i = 0; i < G_N_ELEMENTS(tools); i++) {
        g_autofree char *usual = g_strconcat(tools[i].name, " --version", NULL);
        g_autofree char *line =
            text_shell_line(ARGV("show", tools[i].name, tools[i].probe ?: usual));
        if (chosen & 1U << i)
            g_string_append_printf(source, "%s\n", line);
    }
    add_check(request, g_string_append(source, "exit 0\n"), NULL);
    return TRUE;
}

/* It prints a line for each thing that the box lacks, and sets $failed. */
static GString *
doctor_source(const Profile *profile)
{
    GString *source = g_string_new(DOCTOR);

    for (const char *const *tool = profile->doctor.tools; *tool; tool++) {
        g_autofree char *word = text_shell_word(*tool);
        g_string_append_printf(source, "tool %s\n", word);
    }
    if (profile->doctor.node_major)
        g_string_append_printf(source, "node_major %" G_GINT64_FORMAT "\n",
                               profile->doctor.node_major);
    if (profile->doctor.min_disk_gb)
        g_string_append_printf(source, "disk %" G_GINT64_FORMAT "\n", profile->doctor.min_disk_gb);
    if (profile->doctor.require_docker)
        g_string_append(source, "answers docker info\n");
    if (profile->doctor.require_compose)
        g_string_append(source, "answers docker compose version\n");
    return source;
}

void
checks_examine(const Config *config, Lease *lease, Checkup *checkup)
{
    const Profile *profile = config_profile(config);
    g_autoptr(GError) error = NULL;
    gboolean finished = FALSE;

    if (!profile->doctor.enabled)
        return;

    g_autoptr(GString) source = doctor_source(profile);
    g_autofree char *lacks =
        errand_run(config, lease, ARGV("sh", "-c", source->str), &finished, &error);
    if (!finished)
        checkup_add(checkup, CHECK_FAILED, "profile", "%s",
                    error ? error->message : "its doctor did not finish; try again");
    else if (*lacks)
        checkup_add(checkup, CHECK_FAILED, "profile",
                    "%s mend that on the box, or change profiles.%s.doctor",
                    g_strdelimit(lacks, "\n", ';'), profile->name);
    else
        checkup_add(checkup, CHECK_OK, "profile", "the box has all that %s asks for",
                    profile->name);
}

static void
add_doctor(const Profile *profile, Fields *request)
{
    g_autoptr(GString) source = doctor_source(profile);
    g_autofree char *why = g_strdup_printf(
        "the box does not pass the doctor of the profile %s, so the command did not run",
        profile->name);

    add_check(request, g_string_append(source, "exit $failed\n"), why);
}

gboolean
checks_add(const RunPlan *plan, Fields *request, GError **error)
{
    const Profile *profile = config_profile(plan->config);
    gboolean preflight = plan->options->preflight || (plan->preset && plan->preset->preflight) ||
                         config_source(plan->config, "run.preflightTools") == SOURCE_FLAG;

    if (preflight && !add_preflight(plan->config, request, error))
        return FALSE;
    if (profile->doctor.enabled && !plan->options->bare)
        add_doctor(profile, request);
    return TRUE;
}
