import type { ReactElement, ReactNode } from 'react';

interface Props {
  /** This is absent when the content has its own heading. */
  title?: string;
  about?: string;
  children: ReactNode;
}

/** The frame around one section of the settings. */
export function SettingsPane({ title, about, children }: Props): ReactElement {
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
