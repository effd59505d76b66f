/* The tables of keys in words, for the manual and for docs/config-reference.md. */
#pragma once

#include "config/key.h"

/* Both texts are Markdown with no markup but `code`. */
typedef struct {
    char *name;
    const char *type;
    char *text;
} ReferenceEntry;

typedef struct {
    char *title;
    const char *intro; /* may be NULL */
    GArray *entries;   /* of ReferenceEntry */
} ReferenceChapter;

/* An array of ReferenceChapter. */
GArray *reference_chapters(void);

char *reference_markdown(void);
