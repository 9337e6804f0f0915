import type { ReactElement, ReactNode } from 'react';

/** One section of the settings. */
export function Pane({ title, about, children }: { title: string; about?: string; children: ReactNode }): ReactElement {
  return (
    <div className="page">
      <div className="setting stack loose">
        <header>
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </header>
        {children}
      </div>
    </div>
  );
}
