import './inbox.css';
import { Inbox } from 'lucide-react';
import { type ReactElement, useRef } from 'react';
import { isHookFailing } from '../../electron/protocol/hook.ts';
import { INBOX_GROUP_LABELS, type InboxItem } from '../../electron/protocol/inbox.ts';
import { toastOnFailure } from '../app/Toast.tsx';
import { showSettings } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { InboxRow } from './InboxRow.tsx';
import { useInbox } from './store.ts';

function HookWarning(): ReactElement | null {
  const { data } = useQuery('hook/read', {}, useEventCount('hook/updated'));
  if (!data || !isHookFailing(data)) return null;
  return (
    <Callout tone="warn">
      <div className="row">
        <p className="grow">Your hook failed when it last ran.</p>
        <Button onClick={() => showSettings('hook')}>See why</Button>
      </div>
    </Callout>
  );
}

export function InboxPage(): ReactElement {
  const { items, error } = useInbox();
  const page = useRef<HTMLDivElement>(null);
  const dismissable = items?.filter(({ group }) => group !== 'waiting') ?? [];

  // It names the items that are shown, so one that arrives meanwhile is not dismissed unseen.
  function dismiss(chosen: readonly InboxItem[]): void {
    toastOnFailure(call('inbox/dismiss', { ids: chosen.map(({ id }) => id) }));
  }

  function dismissRow(item: InboxItem): void {
    // The row is about to go, and the focus would be lost with it.
    page.current?.focus({ preventScroll: true });
    dismiss([item]);
  }

  return (
    <>
      <header className="bar">
        <h1 className="grow clip">Inbox</h1>
        <Button
          title="What waits for a decision stays"
          disabled={dismissable.length === 0}
          onClick={() => dismiss(dismissable)}
        >
          Dismiss all
        </Button>
      </header>
      <div ref={page} className="page inbox" tabIndex={-1}>
        <div className="stack loose">
          <ErrorNote error={error} />
          <HookWarning />
          {items?.length === 0 && (
            <div className="panel">
              <EmptyState icon={Inbox} title="The inbox is empty">
                What waits for you, fails or finishes while you are elsewhere is listed here.
              </EmptyState>
            </div>
          )}
          {Object.entries(INBOX_GROUP_LABELS).map(([group, label]) => {
            const members = items?.filter((item) => item.group === group) ?? [];
            return (
              members.length > 0 && (
                <section key={group} className="stack" aria-label={label}>
                  <h2>{label}</h2>
                  <ShowMoreList items={members} step={50}>
                    {(shown) => (
                      <ul className="plain-list panel">
                        {shown.map((item) => (
                          <InboxRow key={`${item.event} ${item.kind}`} item={item} onDismiss={() => dismissRow(item)} />
                        ))}
                      </ul>
                    )}
                  </ShowMoreList>
                </section>
              )
            );
          })}
        </div>
      </div>
    </>
  );
}
