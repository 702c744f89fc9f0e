# A schedule calls one of sched's own passes, so a tool must load sched's plugin beside this one.
set(SCHED_PLUGIN "" CACHE FILEPATH "sched's plugin for mlir-opt, as `sched plugin` prints it")
if(NOT SCHED_PLUGIN)
  execute_process(COMMAND sched plugin OUTPUT_VARIABLE SCHED_PLUGIN OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT SCHED_PLUGIN)
  message(WARNING "The test needs sched's plugin: set SCHED_PLUGIN to what `sched plugin` prints.")
endif()

