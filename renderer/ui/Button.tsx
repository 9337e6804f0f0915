import type { LucideIcon } from 'lucide-react';
import type { ComponentProps, MouseEvent, ReactElement } from 'react';

interface Props extends Omit<ComponentProps<'button'>, 'onClick'> {
  variant?: 'plain' | 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  /** The accessible name and tooltip of a button that shows only an icon. */
  label?: string;
  /**
   * Ignores the second click of a double click, which was aimed at whatever was here before. Set this on buttons whose
   * effect cannot be taken back, or must not happen twice.
   */
  singleClick?: boolean;
  onClick?(): void;
}

/** A disabled button stays focusable, so that the keyboard focus is not lost while work is under way. */
export function Button(props: Props): ReactElement {
  const { variant = 'plain', icon: Icon, label, singleClick, disabled, onClick, className, children, ...rest } = props;

  function click(event: MouseEvent): void {
    if (disabled || (singleClick && event.detail > 1)) event.preventDefault();
    else onClick?.();
  }

  return (
    <button
      type="button"
      className={`button ${variant} ${children ? '' : 'icon-only'} ${className ?? ''}`}
      aria-label={label}
      title={label}
      aria-disabled={disabled || undefined}
      onClick={click}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
