import './mcp.css';
import type { ReactElement } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { capitalise } from '../ui/format.ts';

/** Marks a chat row as an external call, which was made by an outside agent. */
export function ExternalCallTag({ name }: { name: string }): ReactElement {
  const words = capitalise(escapeLine(name));
  return (
    <p className="outside-tag accent clip" title={`${words}. The name is its own word.`}>
      {words}
    </p>
  );
}
