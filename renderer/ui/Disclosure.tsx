import { ChevronRight } from 'lucide-react';
import { type ReactElement, type ReactNode, useState } from 'react';

interface Props {
  summary: string;
  startsOpen?: boolean;
  children: ReactNode;
}

export function Disclosure({ summary, startsOpen = false, children }: Props): ReactElement {
  const [open, setOpen] = useState(startsOpen);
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
