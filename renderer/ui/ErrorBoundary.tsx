import { Component, type ReactNode } from 'react';

interface Props {
  /** This is shown when the children throw while rendering. */
  fallback: ReactNode;
  children: ReactNode;
}

/** Contains a rendering error, which would otherwise blank the whole window, including the approvals and Stop. */
export class ErrorBoundary extends Component<Props, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
