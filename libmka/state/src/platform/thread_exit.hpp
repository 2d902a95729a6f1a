#pragma once

namespace mka {

/// Has the end of the calling thread call `handler(argument)`. Every caller must pass the same
/// `handler`. Exit handlers may still run the game, so `handler` must leave the thread able to call
/// this again. It is never called if the system cannot register it, or after this code is unloaded.
/// On Windows, `exit` and unloading call it on their own thread, with each thread's `argument`.
void set_thread_exit_handler(void (*handler)(void*), void* argument);

}  // namespace mka
