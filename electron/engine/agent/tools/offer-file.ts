import * as z from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import { streamGuestProgram } from '../../folders/guest/program.ts';
import { inspectRead, Path, recheckApprovedPath } from './target.ts';
import type { SandboxTool } from './tool.ts';

const parameters = z.object({ path: Path });

const READ_SCRIPT = '[ -f "$0" ] || { echo "it is not a file. Zip a folder first" >&2; exit 1; }; exec /bin/cat "$0"';

export const offerFile: SandboxTool<z.infer<typeof parameters>> = {
  name: 'offer_file',
  description:
    'Puts a file in the chat, as it is now, where the user can save it. It is for a result that does not belong ' +
    'in a connected folder, such as a new version of an attachment.',
  parameters,
  inspect: ({ path }, openToolContext) => inspectRead('offer_file', path, openToolContext),
  async run(_args, run) {
    const path = await recheckApprovedPath(run);
    await run.toolContext.checkHoldsNoToken(path);
    const bytes = streamGuestProgram(run.toolContext.sandbox, ['/bin/sh', '-c', READ_SCRIPT, path], {
      cwd: '/',
      limit: LIMITS.taskFile * 2,
      failure: ['file_refused', `${path} cannot be offered`],
      signal: run.signal,
    });
    const { name, size } = await run.toolContext.taskFiles.offer(run.action.id, path, bytes);
    return {
      state: 'done',
      output: `${name} (${size} bytes) is in the chat. It is not saved until the user saves it.`,
    };
  },
};
