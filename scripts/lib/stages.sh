# shellcheck shell=bash
# Runs and times the stages of .ci/run and scripts/release-check. Source setup.sh first.

export MKA_WARNINGS_AS_ERRORS=ON
stage_rows=()
failed_stage_count=0
total_budget_seconds=0
stage_start_seconds=0

# format_stage_row RESULT ELAPSED_SECONDS BUDGET_SECONDS NAME
format_stage_row() {
  local remark=''
  (($2 <= $3)) || remark=' (over budget)'
  printf '%-6s %5d s of %4d s  %s%s\n' "$@" "$remark"
}

# run_stage BUDGET_SECONDS SCRIPT [ARGUMENT]...: runs SCRIPT in isolation and records the result.
# The stage's time starts at the end of the previous stage. Exceeding the budget is not a failure.
run_stage() {
  local result=passed
  log_message "${*:2}"
  if ! scripts/isolate "${@:2}"; then
    result=FAILED
    failed_stage_count=$((failed_stage_count + 1))
  fi
  stage_rows+=("$(format_stage_row $result $((SECONDS - stage_start_seconds)) "$1" "${*:2}")")
  log_message "${stage_rows[-1]}"
  total_budget_seconds=$((total_budget_seconds + $1))
  stage_start_seconds=$SECONDS
}

# Prints each stage's result and time. Fails if a stage failed.
report_stages() {
  printf '%s\n' '' "${stage_rows[@]}"
  format_stage_row '' $SECONDS $total_budget_seconds total
  echo "stages: $((${#stage_rows[@]} - failed_stage_count)) passed, $failed_stage_count failed"
  ((failed_stage_count == 0))
}
