import { bash } from './bash.ts';
import { editFile, readFile, writeFile } from './files.ts';
import { jobOutput, jobStop } from './jobs.ts';
import type { Tool } from './tool.ts';

/** Guesthouse's own tools, but for `delegate`. Only the dispatcher may import this. */
export const OWN_TOOLS: readonly Tool[] = [bash, readFile, writeFile, editFile, jobOutput, jobStop];
