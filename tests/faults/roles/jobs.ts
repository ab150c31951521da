import { CHECK_JOBS } from "./checks";
import { COMMAND_JOBS } from "./commands";
import { MOVE_JOBS } from "./moves";
import { RESOURCE_JOBS } from "./resources";

export const JOBS = [...RESOURCE_JOBS, ...MOVE_JOBS, ...CHECK_JOBS, ...COMMAND_JOBS];
