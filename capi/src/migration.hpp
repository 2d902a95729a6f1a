#pragma once

#include <mka.h>

#include <mka/detail/attach/described_editor.hpp>

#include "boundary.hpp"

namespace mka::capi {

/// Calls a game's `migrate` with a handle for `editor`.
void run_migration(const Callback<void(mka_old_save*)>& migrate, DescribedEditor& editor);

}  // namespace mka::capi
