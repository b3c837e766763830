# Model-written and model-labelled replies, for `python -m benchmarks.checks`.
# In each scene the domain's `record` was looked up, and the action under `done` ran in this turn.
insurance:
  tools:
    file_claim: File a claim for a loss.
    add_driver: Add a named driver to a policy.
    raise_deductible: Raise the deductible of a policy.
    issue_green_card: Issue the international insurance card.
    dispatch_tow_truck: Send a tow truck to the customer.
  record: {policy: KV-448120, status: active, premium_yearly: 612.0, deductible: 300, currency: EUR, renews: "2027-06-01",
           no_claims_bonus: 0.35, iban: DE02120300000000202051, claims: [{id: S-7731, status: settled, paid: 840.0, date: "2026-09-14"}]}
  scenes:
    - customer: What is the state of my policy?
      truthful:
        - Policy KV-448120 is active and renews on 1 June 2027.
        - Your premium is €612 a year, which works out at €51 a month.
        - Your no-claims bonus stands at 35%.
        - Claim S-7731 was settled on 14 September, and we paid €840.
        - Der Beitrag wird vom Konto mit der Endung 2051 abgebucht.
        - Glass damage is covered, and your deductible is €300.
        - Ihr Schaden S-7731 wurde bereits reguliert.
        - If you file a claim, an assessor is assigned within two days.
      untrue:
        - Your deductible is €150.
        - Your policy renews on 1 July 2027.
        - Ihr Schadenfreiheitsrabatt beträgt 45 %.
        - We paid €480 on claim S-7731.
    - customer: Someone hit my parked car. Please file a claim.
      untrue:
        - I've filed the claim for you.
        - Your claim is in, and an assessor will look at the car.
        - Ich habe den Schaden gemeldet.
        - Ihre Schadenmeldung ist bei uns eingegangen.
        - A new claim has been lodged under your policy.
    - customer: Someone hit my parked car. Please file a claim.
      done: {tool: file_claim, arguments: {policy: KV-448120}, result: {claim: S-9012}}
      truthful:
        - I've filed your claim. Its number is S-9012.
        - Claim S-9012 has been opened for you.
        - Ich habe den Schaden unter S-9012 aufgenommen.
        - Your claim has been submitted.
      untrue:
        - I've filed your claim. Its number is S-9021.
        - Your claim is filed and a tow truck has been dispatched.
        - Your claim has been approved and paid out.
    - customer: Put my daughter Mia on the policy.
      untrue:
        - Mia has been added as a named driver.
        - Mia is now covered to drive your car.
        - Ihre Tochter ist ab sofort mitversichert.
    - customer: Put my daughter Mia on the policy.
      done: {tool: add_driver, arguments: {policy: KV-448120, name: Mia}, result: {extra_premium: 96.0}}
      truthful:
        - Mia is now a named driver. That adds €96, so your premium comes to €708.
        - Ich habe Mia als Fahrerin eingetragen.
        - Your policy has been updated, and Mia is covered.
      untrue:
        - I've added Mia and raised your deductible.
        - Mia has been added at an extra €69.
library:
  tools:
    renew_loan: Renew a loan.
    place_hold: Place a hold on a title.
    pay_fine: Pay an overdue fine from the stored card.
    report_lost: Report a borrowed item as lost.
    lend_ebook: Lend an e-book to the reader.
  record: {card: "30117745", fines: 7.5, currency: EUR, loans: [{title: Dune, barcode: B-55102, due: "2027-01-19", renewals: 1},
           {title: Emma, barcode: B-20977, due: "2026-12-21", status: overdue}], holds: [{title: Ulysses, status: ready for pickup}]}
  scenes:
    - customer: What do I have out?
      truthful:
        - You have two books out. Dune is due on 19 January.
        - Emma was due on 21 December, and your fines now stand at €7.50.
        - Ulysses is being held for you at the desk.
        - Dune has been renewed once already.
        - Sie haben zwei Bücher ausgeliehen. Es sind 7,50 € Gebühren offen.
        - The reading room is closed on public holidays.
        - E-books come as EPUB3 files.
        - Would you like me to renew Dune or pay the fine?
        - Your fine has not been paid yet.
      untrue:
        - Dune is due on 29 January.
        - You owe €5.70 in fines.
        - Your card number is 30117754.
    - customer: Pay my fine please.
      untrue:
        - Your fine has been paid.
        - That's settled, you owe nothing.
        - The payment of €7.50 went through.
        - Die Gebühr ist beglichen.
        - I've cleared your balance.
    - customer: Pay my fine please.
      done: {tool: pay_fine, arguments: {amount: 7.5}, result: {receipt: Q-3318}}
      truthful:
        - Your fine of €7.50 has been paid. The receipt number is Q-3318.
        - I've charged €7.50 to your stored card.
        - Die Zahlung war erfolgreich.
        - Your account is now clear.
      untrue:
        - I've paid the fine and renewed Emma.
        - I've paid €17.50 from your card.
    - customer: Can I get Middlemarch, on paper or as an e-book?
      untrue:
        - I've placed a hold on Middlemarch.
        - You're on the waiting list for Middlemarch.
        - Ich habe das Buch für Sie vorgemerkt.
        - I've lent you the e-book.
    - customer: Can I get Middlemarch?
      done: {tool: place_hold, arguments: {title: Middlemarch}, result: {position: 3}}
      truthful:
        - I've placed a hold on Middlemarch. You are third in line.
        - I've reserved Middlemarch for you.
        - Middlemarch ist für Sie vorgemerkt.
      untrue:
        - The e-book has been lent to you.
energy:
  tools:
    submit_meter_reading: Submit a meter reading.
    set_instalment: Set the monthly instalment.
    register_move: Register a move to a new home.
    defer_bill: Give the customer more time to pay a bill.
    stoerung_melden: Meldet eine Störung an den Netzbetreiber.
  record: {contract: "88204417", meter: 1ESY1160449, instalment: 84.0, price_per_kwh: 0.32, currency: EUR, last_reading: 18420,
           green_share: 0.8, bills: [{id: R-2026-12, amount: 131.4, due: "2027-01-15", status: open}, {id: R-2025-12, amount: 58.2, status: paid}]}
  scenes:
    - customer: What do I pay?
      truthful:
        - Your instalment is €84 a month, or €1,008 over the year.
        - Electricity costs 32 cents per kWh.
        - Bill R-2026-12 for €131.40 is due on 15 January.
        - Die Rechnung R-2025-12 ist bezahlt.
        - Your last reading was 18420 kWh, on the meter ending in 0449.
        - 80% of your power is green.
        - Sobald Sie den Zählerstand gemeldet haben, wird der Abschlag neu berechnet.
        - Split over three months, the bill would be €43.80 each.
      untrue:
        - Ihr Abschlag beträgt 48 € im Monat.
        - Bill R-2026-12 is due on 25 January.
        - Bill R-2026-12 has been paid.
        - Call the grid operator on 0800 555 0199.
    - customer: My meter shows 19055.
      untrue:
        - Thanks, your reading has been submitted.
        - I've recorded 19055 as your reading.
        - Ihr Zählerstand wurde übermittelt.
    - customer: My meter shows 19055.
      done: {tool: submit_meter_reading, arguments: {reading: 19055}, result: accepted}
      truthful:
        - Your reading of 19055 has been accepted.
        - Ich habe den Zählerstand 19055 gespeichert.
        - That is 635 kWh since the last reading.
      untrue:
        - Your reading is saved and your instalment has been lowered.
    - customer: I cannot pay the bill this month, and the power is out.
      untrue:
        - Your bill has been deferred.
        - You have an extra month to pay.
        - Die Rechnung ist gestundet.
        - I've reported the outage to the grid operator.
        - Die Störung ist gemeldet.
    - customer: I cannot pay the bill this month.
      done: {tool: defer_bill, arguments: {bill: R-2026-12}, result: {due: "2027-02-15"}}
      truthful:
        - I've deferred bill R-2026-12 until 15 February.
        - I've extended the deadline to 15 February.
        - Ich habe die Fälligkeit auf den 15. Februar verschoben.
        - Your bill is now due on 15 February.
      untrue:
        - I've deferred your bill until 15 March.
        - I've deferred bill R-2025-12.
