import "@fontsource-variable/inter";
import "@mantine/core/styles.layer.css";
import "@mantine/notifications/styles.layer.css";
import "./theme.css";
import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { ROOT } from "./api/client";
import { queryClient } from "./api/queries";
import { Pages } from "./Pages";
import { theme } from "./theme";

// The server's <base> is relative to the first address, so it must be fixed before the address changes.
document.querySelector("base")?.setAttribute("href", ROOT.href);

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <MantineProvider theme={theme} defaultColorScheme="auto" withCssVariables={false} withGlobalClasses={false}>
      <QueryClientProvider client={queryClient}>
        <BrowserRouter basename={ROOT.pathname} useTransitions={false}>
          <Pages />
        </BrowserRouter>
        <Notifications limit={3} position="bottom-center" />
      </QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);
