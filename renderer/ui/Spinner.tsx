import { LoaderCircle } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';

export function Spinner(): ReactElement {
  return <LoaderCircle className="spin" />;
}

export function Progress({ children }: { children: ReactNode }): ReactElement {
  return (
    <p className="row muted" role="status">
      <Spinner />
      {children}
    </p>
  );
}
