/* A command that makes files may also write the .gitignore that covers them, as meson, pytest and
 * venv do. The laptop's git cannot know of that yet, so it is asked about a stand-in for the
 * checkout, which holds only the ignore files as a pull would leave them. */
#pragma once

#include "run/landing.h"
#include "tree/manifest.h"

/* Fetches the ignore files among @offers, and takes out the new files that they cover. Sets
 * *@uncover if they would let files sync that git ignores now. */
gboolean box_ignores_apply(const Manifest *manifest, Landing *landing, Channel *channel,
                           GPtrArray *offers, gboolean *uncover, GError **error);

/* Whether taking @path could send files to the box that stay on the laptop now. */
gboolean box_ignores_endanger(const char *path, gboolean uncover);
