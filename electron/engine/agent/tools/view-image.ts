import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { MAX_PICTURE_BYTES, parsePicture } from '../llm/picture-header.ts';
import { runReader } from './document-reader.ts';
import { getApprovedPath, inspectRead, Path } from './target.ts';
import { optionalFromOne, type SandboxTool } from './tool.ts';

const MAX_CAPTION_BYTES = 1000;

const parameters = z.object({
  path: Path,
  page: optionalFromOne(z.int().max(1_000_000)).describe('The page, slide or sheet. 1 unless given.'),
});

export const viewImage: SandboxTool<z.infer<typeof parameters>> = {
  name: 'view_image',
  description:
    'Shows you a picture (PNG, JPEG, GIF, WebP, TIFF, BMP), or one page, slide or sheet of a PDF or office file.',
  parameters,
  inspect: ({ path }, openToolContext) => inspectRead('view_image', path, openToolContext),
  async run({ page }, run) {
    const refusal = `${getApprovedPath(run)} cannot be shown`;
    const limit = MAX_PICTURE_BYTES + MAX_CAPTION_BYTES;
    const answer = await runReader(run, { script: 'tools/view.py', args: [String(page ?? 1)], limit, refusal });
    const end = answer.subarray(0, MAX_CAPTION_BYTES).indexOf('\n');
    const picture = parsePicture(answer.subarray(end + 1));
    if (!picture || end < 0) throw new Failure('file_refused', `${refusal}: the sandbox sent no picture.`);
    return { state: 'done', output: escapeLine(answer.toString('utf8', 0, end)), pictures: [picture] };
  },
};
