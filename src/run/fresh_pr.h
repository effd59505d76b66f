/* A GitHub pull request, checked out under the state directory, to be synced in place of the user's
 * checkout. The laptop fetches it, so private repositories work and no credential reaches a box. */
#pragma once

#include <glib.h>

typedef struct {
    char *checkout;
    int lock; /* one run at a time uses it */
} FreshPr;

/* @root is the user's checkout, or NULL. With @patched, its changes against HEAD are laid over. */
FreshPr *fresh_pr_new(const char *root, const char *given, gboolean patched, GError **error);
void fresh_pr_free(FreshPr *pr);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FreshPr, fresh_pr_free)
