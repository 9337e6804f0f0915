import './models.css';
import type { ReactElement } from 'react';
import type { Message } from '../../electron/protocol/task.ts';
import { Markdown } from '../chat/Markdown.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';

export function ReasoningMessage({ message: { text, state } }: { message: Message }): ReactElement {
  const streaming = state === 'streaming';
  return (
    <Disclosure summary={streaming ? 'Thinking…' : 'Reasoning'}>
      <div className="aside-text muted">
        <Markdown text={text} streaming={streaming} />
      </div>
    </Disclosure>
  );
}

/** Marks the point at which earlier messages were replaced by a summary in the model's context. */
export function CompactionSummary({ message, isRequested }: { message: Message; isRequested: boolean }): ReactElement {
  return (
    <div className="compacted">
      <Disclosure
        summary={`Earlier messages were summarised${isRequested ? '' : ' to fit the context'}`}
        startsOpen={isRequested}
      >
        <div className="aside-text muted">
          <Markdown text={message.text} streaming={false} />
        </div>
      </Disclosure>
    </div>
  );
}
