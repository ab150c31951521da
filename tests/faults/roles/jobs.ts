import { CHECK_JOBS } from "./checks";
import { COMMAND_JOBS } from "./commands";
import { RESOURCE_JOBS } from "./resources";

export const JOBS = [...RESOURCE_JOBS, ...CHECK_JOBS, ...COMMAND_JOBS];
