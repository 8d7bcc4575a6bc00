/* lock.h - a mutex that is held briefly and often. */
#ifndef PTK_BASE_LOCK_H
#define PTK_BASE_LOCK_H

#include <pthread.h>

/* Where it can, a thread spins for a while before it sleeps: waking up takes
 * far longer than such a lock is held. */
static inline void ptk_brief_lock_init(pthread_mutex_t *lock)
{
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
	*lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
#else
	pthread_mutex_init(lock, NULL);
#endif
}

#endif
