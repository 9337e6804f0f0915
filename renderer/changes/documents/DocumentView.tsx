import './documents.css';
import { Info } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import { type ComparisonSection, NO_DIFFERENCE_NOTE } from '../../../electron/protocol/document-diff.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { Progress } from '../../ui/Spinner.tsx';
import { VirtualList } from '../../ui/VirtualList.tsx';
import { PictureChanges } from './PictureChanges.tsx';
import { ProseChanges } from './ProseChanges.tsx';
import { TableChanges } from './TableChanges.tsx';
import { useComparison } from './useComparison.ts';

export type DiffLayout = 'narrow' | 'unified' | 'split';

interface Props {
  task: string;
  name: string;
  version: string;
  /** Whether the file exists both in the user's folder and in the task's copy. */
  modified: boolean;
  layout: DiffLayout;
}

function renderSection(section: ComparisonSection, key: number, layout: DiffLayout): ReactElement {
  if (section.type === 'table') return <TableChanges key={key} table={section} asList={layout === 'narrow'} />;
  if (section.type === 'prose') return <ProseChanges key={key} prose={section} split={layout === 'split'} />;
  return <PictureChanges key={key} pictures={section} />;
}

/** Shows what changed in a spreadsheet, document or picture, and says what this comparison cannot detect. */
export const DocumentView = memo(function DocumentView({ task, name, version, modified, layout }: Props): ReactElement {
  const { comparison, error, retry } = useComparison(task, name, version);
  if (!comparison || comparison.problem) {
    return (
      <div className="file-notes stack small">
        {comparison?.problem && <Callout tone="warn">{escapeLine(comparison.problem)}</Callout>}
        {comparison && comparison.notes.length > 0 && <p className="muted">{comparison.notes.join(' ')}</p>}
        {!comparison && !error && <Progress>Reading it in a sandbox of its own…</Progress>}
        <ErrorNote error={error ?? null} />
        {(error || comparison) && (
          <div className="row">
            <Button onClick={retry}>Try again</Button>
          </div>
        )}
      </div>
    );
  }
  const { sections, notes, warnings, unseen } = comparison;
  const isEmpty = sections.length === 0;
  return (
    <div className="document">
      {!isEmpty && (
        <p className="document-scope row small muted">
          <Info />
          <span>{unseen}</span>
        </p>
      )}
      {(isEmpty || notes.length + warnings.length > 0) && (
        <div className="file-notes stack small">
          {isEmpty && (
            <Callout tone="warn">
              {modified ? NO_DIFFERENCE_NOTE : 'It holds nothing that this view shows.'} {unseen}
            </Callout>
          )}
          {warnings.length > 0 && <Callout tone="warn">{warnings.map(escapeLine).join('\n')}</Callout>}
          {notes.length > 0 && (
            <ul className="plain-list muted">
              {[...new Set(notes)].map((note) => (
                <li key={note}>{escapeLine(note)}</li>
              ))}
            </ul>
          )}
        </div>
      )}
      <VirtualList items={sections} blockSize={4} itemHeight={300}>
        {(section, at) => renderSection(section, at, layout)}
      </VirtualList>
    </div>
  );
});
