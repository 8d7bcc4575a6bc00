/* follower.h - feed the steps of a decode to the call tracker, for the views
 * that need calls: --profile, --spans and --within. */
#ifndef PTK_DECODE_FOLLOWER_H
#define PTK_DECODE_FOLLOWER_H

#include "decode/session.h"

struct ptk_follower *ptk_follower_new(struct ptk_session *s);
/* Ends the calls that are open, and warns of what the user should know. */
void ptk_follower_finish(struct ptk_follower *f);
void ptk_follower_free(struct ptk_follower *f);

/* As a consumer's steps(). It needs those that are not selected too. */
const uint64_t *ptk_follower_steps(struct ptk_follower *f,
				   const struct ptk_run *run,
				   const uint64_t *event, const uint64_t *end);

#endif
