"""Questions for the demo's help pages, each with a word of the right article's title.

They are model-written and model-labelled, and none is among the agents' examples.
"""

CONVERSATIONS: list[dict[str, str]] = [
    {"How many days until a parcel gets to me?": "delivery take"},
    {"Is there a minimum for free delivery?": "shipping cost", "And do you deliver to France?": "countries"},
    {"Hi, can I send back something I bought in the sale?": "Return policy"},
    {
        "Do I have to pay postage for a return?": "send something back",
        "When would I get the money?": "refund take",
    },
    {"Do you take credit cards?": "Payment methods"},
    {"I need a copy of the invoice for my records, where can I download it?": "my invoice"},
    {
        "I have a discount code. Where do I enter it?": "voucher",
        "Can I pay the rest by invoice?": "Payment methods",
    },
    {"If a jumper is too small, could I swap it for a bigger one?": "exchange"},
    {"Is there a warranty on your jackets?": "damaged"},
    {"Is it possible to cancel after ordering?": "cancel an order"},
    {"Are you open on Saturdays?": "opening hours"},
    {"Is there a size chart somewhere?": "Size chart", "What if it does not fit after all?": "exchange"},
    {"Can the wool coat go in the washing machine?": "wash"},
    {"I can't log in, how do I reset my password?": "password"},
    {"Do you share my personal data with anyone?": "Privacy"},
    {
        "Can you ship to the Netherlands?": "countries",
        "How long would that take?": "delivery take",
        "Is there an express option?": "shipping cost",
    },
    {
        "Good morning. How many days do I have for a return?": "Return policy",
        "Is there a label for it?": "send something back",
    },
    {"How soon is a refund back on my card?": "refund take"},
    {"How much do you charge for postage?": "shipping cost"},
    {"What is the best way to contact you?": "Contact"},
    {"Wie viele Tage braucht ein Paket zu mir?": "dauert die Lieferung"},
    {
        "Ab welchem Betrag ist der Versand gratis?": "kostet der Versand",
        "Und liefert ihr nach Österreich?": "Länder",
    },
    {"Hallo, kann man reduzierte Ware zurückgeben?": "Rückgabefrist"},
    {
        "Muss ich das Porto für die Retoure zahlen?": "schicke ich",
        "Wann hätte ich das Geld wieder?": "Erstattung",
    },
    {"Nehmen Sie Kreditkarten?": "Zahlungsarten"},
    {"Wo kann ich die Rechnung herunterladen?": "meine Rechnung"},
    {"Wo gebe ich meinen Rabattcode ein?": "Gutschein", "Geht der Rest dann per PayPal?": "Zahlungsarten"},
    {"Ist ein Umtausch möglich, wenn der Pullover zu klein ist?": "umtauschen"},
    {"Gibt es Garantie auf die Jacken?": "beschädigt"},
    {"Kann man nach dem Bestellen noch stornieren?": "stornieren"},
    {"Haben Sie samstags geöffnet?": "Öffnungszeiten"},
    {
        "Gibt es irgendwo eine Größentabelle?": "Größentabelle",
        "Und wenn es dann doch nicht passt?": "umtauschen",
    },
    {"Darf der Wollmantel in die Waschmaschine?": "wasche"},
    {"Ich komme nicht in mein Konto, wie setze ich das Passwort zurück?": "Passwort"},
    {"Geben Sie meine Daten weiter?": "Datenschutz"},
    {
        "Verschicken Sie auch nach Frankreich?": "Länder",
        "Wie lange würde das dauern?": "dauert die Lieferung",
        "Gibt es Expressversand?": "kostet der Versand",
    },
    {
        "Guten Tag. Wie viele Tage habe ich für eine Rückgabe?": "Rückgabefrist",
        "Liegt ein Etikett bei?": "schicke ich",
    },
    {"Wie schnell ist eine Erstattung auf meinem Konto?": "Erstattung"},
    {"Wie hoch sind die Versandkosten?": "kostet der Versand"},
    {"Wie nehme ich am besten Kontakt auf?": "Kontakt"},
]
