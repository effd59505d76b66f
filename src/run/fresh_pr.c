#include "run/fresh_pr.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/fs.h"
#include "base/git.h"
#include "base/note.h"
#include "base/paths.h"

#define REPOSITORY "(?<repository>[a-z0-9][\\w-]*/(?!\\.\\.?(?:[/#]|$))[\\w.-]+?)"
#define NUMBER "(?<number>[1-9][0-9]{0,8})"

/* The pull request is somebody else's text, and a relative core.hooksPath would point into it. */
#define GIT(...) ARGV("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", __VA_ARGS__)

typedef struct {
    char *repository; /* owner/name */
    char *number;
    char *url;
    char *store; /* the repository that its pull requests are worktrees of */
} Source;

static void
source_clear(Source *source)
{
    g_free(source->repository);
    g_free(source->number);
    g_free(source->url);
    g_free(source->store);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

static char *
find(const char *pattern, const char *text, const char *group)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_named(match, group) : NULL;
}

static gboolean
find_source(const char *root, const char *given, Source *source, GError **error)
{
    const char *forms[] = {
        "^#?" NUMBER "$",
        "^" REPOSITORY "#" NUMBER "$",
        "^(?:https?://)?(?:www\\.)?github\\.com/" REPOSITORY "/pull/" NUMBER "(?:[/?#].*)?$",
    };
    g_autofree char *origin =
        root ? git_line(&(Git){ root }, ARGV("config", "--get", "remote.origin.url")) : NULL;
    g_autofree char *own =
        find("^(?:\\w+://)?(?:[^/]*@)?github\\.com[:/]" REPOSITORY "(?:\\.git)?/?$", origin ?: "",
             "repository");

    for (gsize i = 0; i < G_N_ELEMENTS(forms) && !source->number; i++) {
        if ((source->number = find(forms[i], given, "number")))
            source->repository = find(forms[i], given, "repository") ?: g_strdup(own);
    }
    if (!source->number)
        return fail(error, ERROR_USAGE,
                    "--fresh-pr takes owner/repo#N, N or the URL of a pull request on github.com");
    if (!source->repository)
        return fail(error, ERROR_USAGE,
                    "origin is not on github.com; give --fresh-pr owner/repo#%s", source->number);

    /* Not origin's own URL, which may hold a token. */
    gboolean over_ssh = own && !g_str_has_prefix(origin, "http");
    source->url = g_strconcat(over_ssh ? "git@github.com:" : "https://github.com/",
                              source->repository, ".git", NULL);
    source->store = paths_state("pull-requests", source->repository, NULL);
    return TRUE;
}

static gboolean
git_do(const char *root, const char *const *args, GError **error)
{
    g_auto(Capture) said = { 0 };

    return git_check(&(Git){ root }, args, &said, error);
}

static gboolean
fetch(const Source *source, const char *checkout, GError **error)
{
    g_autofree char *store = g_build_filename(source->store, "store", NULL);
    g_autofree char *lock_path = g_strconcat(store, ".lock", NULL);
    g_autofree char *head = g_strdup_printf("refs/pull/%s/head", source->number);
    g_autofree char *refspec = g_strdup_printf("+%s:%s", head, head);
    autofd int lock = fs_lock(lock_path, TRUE);

    if (lock < 0)
        return fail_errno(error, ERROR_FAILED, "cannot lock %s", lock_path);
    return fs_make_private_dir(store, error) &&
           git_do(store, GIT("init", "-q", "--template="), error) &&
           git_do(store, GIT("config", "remote.origin.url", source->url), error) &&
           git_do(store,
                  GIT("fetch", "-q", "--no-recurse-submodules", "origin", refspec,
                      "+HEAD:refs/remotes/origin/HEAD"),
                  error) &&
           fs_remove_tree(AT_FDCWD, checkout, error) &&
           git_do(store, GIT("worktree", "add", "-q", "--force", "--detach", checkout, head),
                  error);
}

static gboolean
apply_patch(const char *root, const char *checkout, GError **error)
{
    g_auto(Capture) diff = { 0 }, applied = { 0 };

    /* The plumbing command, whose output no setting of the user's changes. */
    if (!git_check(&(Git){ root }, ARGV("diff-index", "-p", "--binary", "HEAD", "--"), &diff,
                   error))
        return FALSE;
    applied.input = diff.out->str;
    applied.input_size = diff.out->len;
    if (diff.out->len == 0 ||
        git_check(&(Git){ checkout }, GIT("apply", "--whitespace=nowarn"), &applied, error))
        return TRUE;
    g_prefix_error(error, "your uncommitted changes do not apply to the pull request: ");
    return FALSE;
}

static gboolean
take_turn(FreshPr *pr, GError **error)
{
    g_autofree char *path = g_strconcat(pr->checkout, ".lock", NULL);

    if ((pr->lock = fs_lock(path, FALSE)) >= 0)
        return TRUE;
    note("waiting for another run of this pull request to end");
    return (pr->lock = fs_lock(path, TRUE)) >= 0 ||
           fail_errno(error, ERROR_FAILED, "cannot lock %s", path);
}

FreshPr *
fresh_pr_new(const char *root, const char *given, gboolean patched, GError **error)
{
    g_auto(Source) source = { 0 };
    g_autoptr(FreshPr) pr = g_new0(FreshPr, 1);

    pr->lock = -1;
    if (!find_source(root, given, &source, error) || !fs_make_private_dir(source.store, error))
        return NULL;
    pr->checkout = g_build_filename(source.store, source.number, NULL);
    if (!take_turn(pr, error))
        return NULL;
    note("fetching %s#%s", source.repository, source.number);
    if (!fetch(&source, pr->checkout, error) ||
        (patched && !apply_patch(root, pr->checkout, error)))
        return NULL;
    return g_steal_pointer(&pr);
}

void
fresh_pr_free(FreshPr *pr)
{
    fd_close(&pr->lock);
    g_free(pr->checkout);
    g_free(pr);
}
