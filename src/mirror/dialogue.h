/* What the two ends of the git mirror say to each other. docs/protocol.md lists the fields. */
#pragma once

#include "wire/channel.h"

#define MESSAGE_GIT_HAVE ((MessageType)(MESSAGE_GIT + 0))
#define MESSAGE_GIT_NEED ((MessageType)(MESSAGE_GIT + 1))
#define MESSAGE_GIT_PIECE ((MessageType)(MESSAGE_GIT + 2))
#define MESSAGE_GIT_LAST ((MessageType)(MESSAGE_GIT + 3))

/* Files under .git whose whole text the laptop sends, each in a field of that name. */
#define FILE_CONFIG "crabbox/config"
#define FILE_LFS_CLEAN "crabbox/lfs-clean"
#define FILE_EXCLUDE "info/exclude"
#define FILE_ATTRIBUTES "info/attributes"
#define FILE_SHALLOW "shallow"

#define ORIGIN_HEAD "refs/remotes/origin/HEAD"

/* Fields of any size travel as a run of pieces, and so does a pack. */
gboolean dialogue_send(Channel *channel, const Fields *fields, GError **error);
Fields *dialogue_receive(Channel *channel, GError **error);
gboolean dialogue_receive_piece(Channel *channel, Message *piece, GError **error);
