import { bash } from './bash.ts';
import { editFile, readFile, writeFile } from './files.ts';
import { jobOutput, jobStop } from './jobs.ts';
import { listFiles, search } from './look.ts';
import { offerFile } from './offer.ts';
import { fetchPage } from './page.ts';
import { askUser, plan } from './talk.ts';
import type { Tool } from './tool.ts';
import { viewImage } from './view.ts';

/** Guesthouse's own tools, except `delegate`. Only the dispatcher may import this file. */
export const OWN_TOOLS: readonly Tool[] = [
  ...[bash, jobOutput, jobStop, readFile, writeFile, editFile, listFiles, search],
  ...[viewImage, fetchPage, offerFile, plan, askUser],
];
