import { Button, type ButtonProps } from "@mantine/core";
import { ListChecks } from "lucide-react";
import { useState } from "react";
import { VerifyDialog } from "./VerifyDialog";

interface Props extends ButtonProps {
  stream: string;
  objects?: string[];
  repairs?: boolean;
}

export function VerifyButton({ stream, objects, repairs, children = "Verify", ...look }: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button variant="default" leftSection={<ListChecks size={15} />} {...look} onClick={() => setOpen(true)}>
        {children}
      </Button>
      {isOpen && <VerifyDialog stream={stream} objects={objects} repairs={repairs} onClose={() => setOpen(false)} />}
    </>
  );
}
