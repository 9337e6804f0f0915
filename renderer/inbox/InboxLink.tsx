import { Inbox } from 'lucide-react';
import type { ReactElement } from 'react';
import { showInbox, useView } from '../app/view.ts';
import { useInboxCount } from './store.ts';

export function InboxLink(): ReactElement {
  const count = useInboxCount();
  const current = useView((view) => view.page === 'inbox');
  return (
    <button type="button" className="nav-link" aria-current={current} onClick={() => showInbox()}>
      <Inbox />
      <span className="grow">Inbox</span>
      {count > 0 && <span className="tag accent">{count}</span>}
    </button>
  );
}
