import { NumberInput } from "@mantine/core";

export const GB = 1e9;
export const YEAR_SECONDS = 366 * 86_400;

interface Props {
  label: string;
  description: string;
  least: number;
  most: number;
  decimals?: number;
  /** What holds while it is empty. */
  usual?: number;
  value: number | undefined;
  onChange: (value: number | undefined) => void;
}

export function Amount({ least, most, decimals = 0, usual, value, onChange, ...common }: Props) {
  return (
    <NumberInput
      {...common}
      min={least}
      max={most}
      decimalScale={decimals}
      allowNegative={false}
      hideControls
      thousandSeparator=","
      placeholder={usual === undefined ? "No limit" : usual.toLocaleString("en", { maximumFractionDigits: 1 })}
      defaultValue={value ?? ""}
      onChange={(typed) => onChange(typed === "" ? undefined : Number(typed) || 0)}
    />
  );
}
