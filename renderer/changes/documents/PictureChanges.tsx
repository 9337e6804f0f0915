import { type ReactElement, useState } from 'react';
import type { ComparedPicture, PictureSection } from '../../../electron/protocol/document-diff.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { Segmented } from '../../ui/Field.tsx';
import { CommentButton, InlineComment } from '../comments/InlineComment.tsx';
import { ChangeTag } from './ChangeTag.tsx';

const VIEWS = { both: 'Both', before: 'Before', after: 'After' };

function percent(fraction: number): string {
  return `${fraction * 100}%`;
}

interface FigureProps {
  picture: ComparedPicture;
  side: 'before' | 'after';
  areas: PictureSection['areas'];
}

function Figure({ picture: { caption, mediaType, data, width, height }, side, areas }: FigureProps): ReactElement {
  const words = `${VIEWS[side]}: ${escapeLine(caption)}`;
  return (
    <figure className={side}>
      <figcaption className="small muted">{words}</figcaption>
      <div className="picture-frame">
        <img src={`data:${mediaType};base64,${data}`} alt={words} width={width} height={height} decoding="async" />
        {areas.map(([left, top, right, bottom]) => (
          <span
            key={`${left} ${top}`}
            className="picture-area"
            style={{ inset: [top, 1 - right, 1 - bottom, left].map(percent).join(' ') }}
          />
        ))}
      </div>
    </figure>
  );
}

/** Shows a page or picture before and after, with frames around the differences. A single image gets the full width. */
export function PictureChanges({
  pictures: { title, before, after, areas },
}: {
  pictures: PictureSection;
}): ReactElement {
  const [view, setView] = useState<keyof typeof VIEWS>('both');
  const anchor = { place: `${after ? '' : 'removed '}${title.toLowerCase() || 'picture'}`, quote: '' };
  return (
    <div className="commentable">
      <div className="document-head row">
        <CommentButton anchor={anchor} isTabStop />
        <h3 className="clip">{escapeLine(title) || 'Picture'}</h3>
        <ChangeTag fate={before && after ? 'changed' : after ? 'added' : 'removed'} />
        <span className="grow" />
        {before && after && (
          <Segmented<typeof view> label="Version to show" value={view} options={VIEWS} onChange={setView} />
        )}
      </div>
      <InlineComment anchor={anchor} />
      <div className="pictures">
        {before && view !== 'after' && <Figure picture={before} side="before" areas={areas} />}
        {after && view !== 'before' && <Figure picture={after} side="after" areas={areas} />}
      </div>
    </div>
  );
}
