import { Component, type ReactNode } from 'react';

interface Props {
  /** This is shown when the children throw while rendering. */
  instead: ReactNode;
  children: ReactNode;
}

/** Contains a rendering error, which would otherwise blank the whole window, including the approvals and Stop. */
export class Boundary extends Component<Props, { broken: boolean }> {
  override state = { broken: false };

  static getDerivedStateFromError(): { broken: boolean } {
    return { broken: true };
  }

  override render(): ReactNode {
    return this.state.broken ? this.props.instead : this.props.children;
  }
}
