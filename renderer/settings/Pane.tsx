import type { ReactElement, ReactNode } from 'react';

interface Props {
  /** Absent when the content has a heading of its own. */
  title?: string;
  about?: string;
  children: ReactNode;
}

/** One section of the settings. */
export function Pane({ title, about, children }: Props): ReactElement {
  return (
    <div className="page">
      <div className="setting stack">
        {title && <h2>{title}</h2>}
        {about && <p className="muted">{about}</p>}
        <div className="stack loose">{children}</div>
      </div>
    </div>
  );
}
