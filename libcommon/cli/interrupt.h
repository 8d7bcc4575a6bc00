/* interrupt.h - let a pipeline finish after Ctrl-C. */
#ifndef PTK_CLI_INTERRUPT_H
#define PTK_CLI_INTERRUPT_H

/* If stdin is a pipe, the first SIGINT takes effect only when the command has
 * finished. */
void ptk_cli_defer_interrupt(void);

#endif
