#include "actions/release.h"

#include "actions/scripts.h"
#include "actions/version.h"
#include "base/error.h"
#include "base/note.h"
#include "base/process.h"
#include "base/text.h"

#define NODE "https://nodejs.org/dist/"
#define GO "https://go.dev/dl/"
#define GO_INDEX GO "?mode=json&include=all"
#define NPM_PNPM "https://registry.npmjs.org/pnpm"
#define PYTHON "https://github.com/astral-sh/python-build-standalone/releases/"
#define UV "https://github.com/astral-sh/uv/releases/download/"
#define UV_TAGS "https://api.github.com/repos/astral-sh/uv/git/matching-refs/tags"
#define RUNNER "https://api.github.com/repos/actions/runner/releases/"

void
release_clear(Release *release)
{
    g_free(release->version);
    g_free(release->url);
    g_free(release->checksum);
    json_decref(release->programs);
}

/* A mirror serves https://HOST/PATH as MIRROR/HOST/PATH. */
static char *
through_mirror(const char *url)
{
    const char *mirror = g_getenv("CRABBOX_TOOL_MIRROR"), *rest = strstr(url, "://");

    return mirror && *mirror ? g_build_path("/", mirror, rest ? rest + 3 : url, NULL)
                             : g_strdup(url);
}

static char *
fetch(Session *session, const char *url, GError **error)
{
    g_autofree char *address = through_mirror(url);
    g_autofree char *purpose = g_strconcat("fetch ", url, " on the box", NULL);

    return session_ask(session, purpose, tools_sh, ARGV("fetch", address), error);
}

static json_t *
fetch_json(Session *session, const char *url, GError **error)
{
    g_autofree char *text = fetch(session, url, error);
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;

    if (text && !value)
        error_set(error, ERROR_REMOTE, "%s is not JSON", url);
    return value;
}

/* Takes the version in @text, which may be NULL, if it is the best so far. */
static gboolean
consider(Release *release, const char *text, const char *range)
{
    g_autofree char *version = version_find(text ?: "");

    if (!version || !version_matches(version, range) ||
        (release->version && version_compare(version, release->version) <= 0))
        return FALSE;
    g_free(release->version);
    release->version = g_steal_pointer(&version);
    return TRUE;
}

static gboolean
require_version(const Release *release, const char *url, const char *range, GError **error)
{
    return release->version ||
           fail(error, ERROR_REMOTE, "%s lists no release that matches `%s`", url, range);
}

/* Takes the version from a list of objects at @url, unless @range leaves no choice. */
static gboolean
choose(Session *session, const char *url, const char *member, const char *range, Release *release,
       GError **error)
{
    if (version_is_exact(range))
        return consider(release, range, range);

    g_autoptr(json_t) list = fetch_json(session, url, error);
    for (gsize i = 0; i < json_array_size(list); i++)
        consider(release, value_get_text(json_array_get(list, i), member), range);
    return list && require_version(release, url, range, error);
}

/* Takes the checksum of the release's file from a list at @url, as sha256sum prints one. */
static gboolean
take_listed_sum(Session *session, const char *url, Release *release, GError **error)
{
    g_autofree char *sums = fetch(session, url, error);
    g_auto(GStrv) lines = g_strsplit(sums ?: "", "\n", -1);

    for (char **line = lines; *line && !release->checksum; line++) {
        gsize size = strcspn(g_strstrip(*line), " ");
        if (g_str_equal(*line + size + strspn(*line + size, " *"), strrchr(release->url, '/') + 1))
            release->checksum = g_strndup(*line, size);
    }
    return sums != NULL;
}

/* The item of @list whose @member is @wanted. */
static json_t *
find_item(const json_t *list, const char *member, const char *wanted)
{
    for (gsize i = 0; i < json_array_size(list); i++) {
        if (g_strcmp0(value_get_text(json_array_get(list, i), member), wanted) == 0)
            return json_array_get(list, i);
    }
    return NULL;
}

gboolean
release_of_node(Session *session, const char *range, gboolean arm, Release *release, GError **error)
{
    if (!choose(session, NODE "index.json", "version", range, release, error))
        return FALSE;

    g_autofree char *sums = g_strdup_printf(NODE "v%s/SHASUMS256.txt", release->version);
    release->url = g_strdup_printf(NODE "v%s/node-v%s-linux-%s.tar.gz", release->version,
                                   release->version, arm ? "arm64" : "x64");
    return take_listed_sum(session, sums, release, error);
}

char *
release_resolve_node(Session *session, const char *alias, GError **error)
{
    g_autoptr(json_t) index = fetch_json(session, NODE "index.json", error);
    const char *name = g_str_has_prefix(alias, "lts/") ? alias + strlen("lts/") : NULL;
    g_auto(Release) best = { 0 };

    for (gsize i = 0; i < json_array_size(index); i++) {
        const char *lts = value_get_text(json_array_get(index, i), "lts");
        if (!name || (lts && (g_str_equal(name, "*") || g_ascii_strcasecmp(name, lts) == 0)))
            consider(&best, value_get_text(json_array_get(index, i), "version"), "");
    }
    if (!index || !require_version(&best, NODE "index.json", alias, error))
        return NULL;
    return name ? g_strndup(best.version, strcspn(best.version, ".")) : g_strdup(best.version);
}

/* Returns the entry of the best version. */
static json_t *
choose_go(const json_t *index, const char *range, Release *release, GError **error)
{
    json_t *best = NULL;

    for (gsize i = 0; i < json_array_size(index); i++) {
        if (consider(release, value_get_text(json_array_get(index, i), "version"), range))
            best = json_array_get(index, i);
    }
    return index && require_version(release, GO, range, error) ? best : NULL;
}

gboolean
release_of_go(Session *session, const char *range, gboolean arm, Release *release, GError **error)
{
    g_autoptr(json_t) index = fetch_json(session, GO_INDEX, error);
    json_t *entry = choose_go(index, range, release, error);

    if (!entry)
        return FALSE;
    release->url =
        g_strdup_printf(GO "go%s.linux-%s.tar.gz", release->version, arm ? "arm64" : "amd64");
    json_t *file =
        find_item(json_object_get(entry, "files"), "filename", release->url + strlen(GO));
    release->checksum = g_strdup(value_get_text(file, "sha256"));
    return TRUE;
}

char *
release_resolve_go(Session *session, const char *alias, GError **error)
{
    g_autoptr(json_t) index = fetch_json(session, GO_INDEX, error);
    g_auto(Release) newest = { 0 };
    g_auto(Release) older = { 0 };

    if (!choose_go(index, "", &newest, error))
        return NULL;
    if (g_str_equal(alias, "stable"))
        return g_strdup(newest.version);

    g_auto(GStrv) parts = g_strsplit(newest.version, ".", -1);
    g_autofree char *below = g_strdup_printf("<%s.%s", parts[0], parts[1] ?: "0");
    return choose_go(index, below, &older, error) ? g_strdup(older.version) : NULL;
}

/* python.org has no builds for Linux. These are named cpython-VERSION+TAG-TARGET-FLAVOUR. */
gboolean
release_of_python(Session *session, const char *range, gboolean arm, Release *release,
                  GError **error)
{
    g_autofree char *sums = fetch(session, PYTHON "latest/download/SHA256SUMS", error);
    g_autofree char *pattern = g_strdup_printf(
        "^([0-9a-f]{64}) "
        "+\\*?(cpython-[0-9.]+\\+([0-9]+)-%s-unknown-linux-gnu-install_only\\.tar\\.gz)$",
        arm ? "aarch64" : "x86_64");
    g_autoptr(GRegex) line = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(line, sums ?: "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        if (!consider(release, parts[2], range))
            continue;
        g_free(release->url);
        g_free(release->checksum);
        release->url = g_strconcat(PYTHON "download/", parts[3], "/", parts[2], NULL);
        release->checksum = g_strdup(parts[1]);
    }
    return sums && require_version(release, PYTHON "latest", range, error);
}

gboolean
release_of_uv(Session *session, const char *range, gboolean arm, Release *release, GError **error)
{
    if (!choose(session, UV_TAGS, "ref", range, release, error))
        return FALSE;
    release->url = g_strdup_printf(UV "%s/uv-%s-unknown-linux-gnu.tar.gz", release->version,
                                   arm ? "aarch64" : "x86_64");

    g_autofree char *sum = g_strconcat(release->url, ".sha256", NULL);
    return take_listed_sum(session, sum, release, error);
}

static char *
hex_of_base64(const char *text)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    GString *hex = g_string_new("");

    for (gsize i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return g_string_free(hex, FALSE);
}

gboolean
release_of_pnpm(Session *session, const char *range, G_GNUC_UNUSED gboolean arm, Release *release,
                GError **error)
{
    gboolean single = !*range || version_is_exact(range);
    g_autofree char *url =
        g_strconcat(NPM_PNPM, single ? "/" : NULL, *range ? range : "latest", NULL);
    g_autoptr(json_t) answer = fetch_json(session, url, error);
    json_t *versions = json_object_get(answer, "versions"), *package = answer;

    consider(release, value_get_text(answer, "version"), range);
    for (void *at = json_object_iter(versions); at; at = json_object_iter_next(versions, at)) {
        if (consider(release, json_object_iter_key(at), range))
            package = json_object_iter_value(at);
    }
    if (!answer || !require_version(release, url, range, error))
        return FALSE;

    const char *integrity = value_get_text(json_object_get(package, "dist"), "integrity") ?: "";
    release->url = g_strdup_printf(NPM_PNPM "/-/pnpm-%s.tgz", release->version);
    release->algorithm = "sha512";
    release->checksum = g_str_has_prefix(integrity, "sha512-")
                            ? hex_of_base64(integrity + strlen("sha512-"))
                            : NULL;
    release->programs = json_incref(json_object_get(package, "bin"));
    return TRUE;
}

gboolean
release_of_runner(Session *session, const char *range, gboolean arm, Release *release,
                  GError **error)
{
    g_autofree char *url =
        *range ? g_strconcat(RUNNER "tags/v", range, NULL) : g_strdup(RUNNER "latest");
    g_autoptr(json_t) answer = fetch_json(session, url, error);

    consider(release, value_get_text(answer, "tag_name"), range);
    if (!answer || !require_version(release, url, range, error))
        return FALSE;
    release->url = g_strdup_printf(
        "https://github.com/actions/runner/releases/download/v%s/actions-runner-linux-%s-%s.tar.gz",
        release->version, arm ? "arm64" : "x64", release->version);
    json_t *asset =
        find_item(json_object_get(answer, "assets"), "name", strrchr(release->url, '/') + 1);
    const char *digest = value_get_text(asset, "digest") ?: "";
    release->checksum =
        g_str_has_prefix(digest, "sha256:") ? g_strdup(digest + strlen("sha256:")) : NULL;
    release->flat = TRUE;
    return TRUE;
}

gboolean
release_install(Session *session, const Release *release, const char *directory, GError **error)
{
    g_autofree char *address = through_mirror(release->url);
    g_autofree char *purpose = g_strconcat("install ", release->url, NULL);
    json_t *programs = release->programs;

    if (!release->checksum)
        return fail(error, ERROR_REMOTE, "cannot %s: its makers give no checksum for it", purpose);
    note("downloading %s", release->url);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "unpack", address, release->algorithm ?: "sha256",
                            release->checksum, directory, release->flat ? "0" : "1", NULL);
    for (void *at = json_object_iter(programs); at; at = json_object_iter_next(programs, at))
        g_strv_builder_add_many(builder, json_object_iter_key(at),
                                json_string_value(json_object_iter_value(at)) ?: "", NULL);
    g_auto(GStrv) args = g_strv_builder_end(builder);
    g_autofree char *done =
        session_ask(session, purpose, tools_sh, (const char *const *)args, error);
    return done != NULL;
}
