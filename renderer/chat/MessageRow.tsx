import { Info } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import { parseSlashCommand } from '../../electron/protocol/slash-commands.ts';
import type { Message } from '../../electron/protocol/task.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { TaskFiles } from '../files/TaskFiles.tsx';
import { CompactionSummary, ReasoningMessage } from '../models/CollapsedMessages.tsx';
import { Callout } from '../ui/Callout.tsx';
import { CommandExpansion } from './CommandExpansion.tsx';
import { FoldedText } from './FoldedText.tsx';
import { Markdown } from './Markdown.tsx';
import { QueuedNote } from './QueuedNote.tsx';

interface Props {
  message: Message;
  /** Whether this is a summary that the user asked for with /compact. */
  isRequested?: boolean;
}

export const MessageRow = memo(function MessageRow({ message, isRequested = false }: Props): ReactElement {
  const { role, text, state } = message;
  switch (role) {
    case 'assistant':
      return <Markdown text={text} streaming={state === 'streaming'} />;
    case 'reasoning':
      return <ReasoningMessage message={message} />;
    case 'summary':
      return <CompactionSummary message={message} isRequested={isRequested} />;
    case 'error':
      return <Callout tone="bad">{escapeHidden(text)}</Callout>;
    case 'notice':
      return (
        <p className="notice small muted">
          <Info />
          {escapeHidden(text)}
        </p>
      );
    case 'user':
      return (
        <div className={`request ${state}`}>
          <FoldedText text={text} />
          {parseSlashCommand(text) && <CommandExpansion message={message.id} />}
          <TaskFiles task={message.task} owner={message.id} />
          {state === 'queued' && <QueuedNote message={message} />}
        </div>
      );
  }
});
