import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { visibleLine } from '../../../protocol/visible.ts';
import { runProgram } from '../../folders/guest/program.ts';
import { programIn, scriptIn } from '../../sandbox/layout.ts';
import { asPicture, LARGEST_PICTURE } from '../picture.ts';
import { confirmedPath, inspectRead, Path } from './target.ts';
import type { SandboxTool } from './tool.ts';

const LONGEST_CAPTION = 200;

const parameters = z.object({
  path: Path,
  page: z.int().min(1).max(1_000_000).nullish().describe('Of a PDF or a TIFF. 1 unless given.'),
});

export const viewImage: SandboxTool<z.infer<typeof parameters>> = {
  name: 'view_image',
  description: 'Shows you a picture (PNG, JPEG, GIF, WebP, TIFF, BMP), or one page of a PDF.',
  parameters,
  inspect: ({ path }, bench) => inspectRead('view_image', path, bench),
  async run({ page }, run) {
    const path = await confirmedPath(run);
    const { sandbox } = run.bench;
    const argv = [programIn(sandbox, 'python3'), '-I', scriptIn(sandbox, 'tools/view.py'), path, String(page ?? 1)];
    const answer = await runProgram(run.bench.sandbox, argv, {
      cwd: '/',
      limit: LARGEST_PICTURE + LONGEST_CAPTION,
      failure: ['file_refused', `${path} cannot be shown`],
      signal: run.signal,
    });
    const end = answer.subarray(0, LONGEST_CAPTION).indexOf('\n');
    const picture = asPicture(answer.subarray(end + 1));
    if (!picture || end < 0) throw new Failure('file_refused', `${path} cannot be shown: the sandbox sent no picture.`);
    return { state: 'done', output: visibleLine(answer.toString('utf8', 0, end)), pictures: [picture] };
  },
};
