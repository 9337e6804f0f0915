import { Component, type ReactNode } from 'react';

interface Props {
  /** Shown when the children cannot be drawn. */
  instead: ReactNode;
  children: ReactNode;
}

/** Without one, a fault in drawing any part empties the whole window, with its approvals and Stop. */
export class Boundary extends Component<Props, { broken: boolean }> {
  override state = { broken: false };

  static getDerivedStateFromError(): { broken: boolean } {
    return { broken: true };
  }

  override render(): ReactNode {
    return this.state.broken ? this.props.instead : this.props.children;
  }
}
