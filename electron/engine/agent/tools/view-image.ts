import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { runGuestProgram } from '../../folders/guest/program.ts';
import { getGuestScriptPath, getProgramPath } from '../../sandbox/layout.ts';
import { MAX_PICTURE_BYTES, parsePicture } from '../llm/picture-header.ts';
import { inspectRead, Path, recheckApprovedPath } from './target.ts';
import type { SandboxTool } from './tool.ts';

const MAX_CAPTION_BYTES = 200;

const parameters = z.object({
  path: Path,
  page: z.int().min(1).max(1_000_000).nullish().describe('Of a PDF or a TIFF. 1 unless given.'),
});

export const viewImage: SandboxTool<z.infer<typeof parameters>> = {
  name: 'view_image',
  description: 'Shows you a picture (PNG, JPEG, GIF, WebP, TIFF, BMP), or one page of a PDF.',
  parameters,
  inspect: ({ path }, openToolContext) => inspectRead('view_image', path, openToolContext),
  async run({ page }, run) {
    const path = await recheckApprovedPath(run);
    const { sandbox } = run.toolContext;
    const argv = [
      getProgramPath(sandbox, 'python3'),
      '-I',
      getGuestScriptPath(sandbox, 'tools/view.py'),
      path,
      String(page ?? 1),
    ];
    const answer = await runGuestProgram(run.toolContext.sandbox, argv, {
      cwd: '/',
      limit: MAX_PICTURE_BYTES + MAX_CAPTION_BYTES,
      failure: ['file_refused', `${path} cannot be shown`],
      signal: run.signal,
    });
    const end = answer.subarray(0, MAX_CAPTION_BYTES).indexOf('\n');
    const picture = parsePicture(answer.subarray(end + 1));
    if (!picture || end < 0) throw new Failure('file_refused', `${path} cannot be shown: the sandbox sent no picture.`);
    return { state: 'done', output: escapeLine(answer.toString('utf8', 0, end)), pictures: [picture] };
  },
};
