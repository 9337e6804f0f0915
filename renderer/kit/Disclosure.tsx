import { ChevronRight } from 'lucide-react';
import { type ReactElement, type ReactNode, useState } from 'react';

export function Disclosure({ summary, children }: { summary: string; children: ReactNode }): ReactElement {
  const [open, setOpen] = useState(false);
  return (
    <div className="disclosure stack">
      <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight className="chevron" />
        {summary}
      </button>
      {open && children}
    </div>
  );
}
